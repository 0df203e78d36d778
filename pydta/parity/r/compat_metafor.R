# metafor's escalc and rma. Text names a column of the data, or arithmetic on its columns.
# packages: metafor

evaluated <- function(args, data) {
  columns <- intersect(names(args), c("ai", "bi", "ci", "di", "n1i", "n2i", "xi", "mi", "ni", "yi", "vi", "sei", "subset"))
  args[columns] <- lapply(args[columns], function(text) eval(str2lang(text), data))
  if (!is.null(args$mods)) args$mods <- as.formula(args$mods)
  c(args, list(data = data))
}

escalc <- function(data, ...) lapply(do.call(metafor::escalc, evaluated(list(...), data))[c("yi", "vi")], c)

rma <- function(data, ...) {
  tight <- list(control = list(threshold = 1e-12, tol = 1e-12, maxiter = 10000, stepadj = 0.5))
  fit <- do.call(metafor::rma, c(evaluated(list(...), data), tight))
  names <- c("beta", "vb", "se", "zval", "pval", "ci.lb", "ci.ub", "tau2", "I2", "H2", "QE", "QEp", "QM", "QMp", "k",
             if (fit$method %in% c("REML", "ML")) "se.tau2", if (fit$p > 1) "R2")
  lapply(unclass(fit)[names], function(x) c(unname(x)))
}

fit_of <- function(data, ...) {
  metafor::rma(measure = "OR", ai = TP, bi = FN, ci = FP, di = TN, data = data, ...,
               control = list(threshold = 1e-12, tol = 1e-12, maxiter = 10000, stepadj = 0.5))
}

components <- function(x, names) lapply(Filter(Negate(is.null), unclass(x)[names]), function(value) c(unname(value)))

predictions <- function(data, method, test) {
  names <- c("pred", "se", "ci.lb", "ci.ub", "pi.lb", "pi.ub")
  plain <- fit_of(data, method = method, test = test)
  by_age <- fit_of(data, method = method, test = test, mods = ~ age)
  lapply(list(plain = predict(plain, level = 90), proportion = predict(plain, transf = metafor::transf.ilogit),
              fitted = predict(by_age), new = predict(by_age, newmods = c(40, 60))), components, names)
}

asymmetry <- function(data, model, predictor) {
  found <- metafor::regtest(fit_of(data), model = model, predictor = predictor)
  components(found, c("zval", "pval", "est", "ci.lb", "ci.ub"))
}

filled <- function(data, ...) components(metafor::trimfill(fit_of(data), ...), c("k0", "side", "beta", "se", "tau2", "yi"))

transforms <- function(x) list(ilogit = metafor::transf.ilogit(x), iarcsin = metafor::transf.iarcsin(x),
                               logit = metafor::transf.logit(plogis(x)))

left_out <- function(data, ...) {
  components(metafor::leave1out(fit_of(data, ...), transf = exp), c("estimate", "zval", "pval", "ci.lb", "ci.ub", "Q", "Qp", "tau2", "I2"))
}

binomial_fit <- function(data, method) {
  fit <- metafor::rma.glmm(measure = "PLO", xi = TP, mi = FN, data = data, method = method, level = 90)
  list(fit = components(fit, c("beta", "se", "ci.lb", "ci.ub", "tau2", "H2", "yi", "vi", "k", "QE.LRT", "QEp.LRT", "QEp.Wld", "QE.df")),
       share = fit$I2 / 100, predicted = components(predict(fit, transf = metafor::transf.ilogit), c("pred", "ci.lb", "pi.lb")))
}
