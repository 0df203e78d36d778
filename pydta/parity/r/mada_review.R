# What mada derives from a review, turned from the false positive rate to specificity.
# packages: mada

madauni_dl <- function(data) {
  lapply(c(dor = "DOR", lr_positive = "posLR", lr_negative = "negLR"), function(type) {
    fit <- mada::madauni(data, type = type, method = "DSL")
    list(random = unname(c(fit$coefficients)), se = sqrt(c(fit$vcov)), tau2 = unname(fit$tau_sq))
  })
}

moses_by_mada <- function(data) {
  line <- mada::mslSROC(data, plot = FALSE)
  list(intercept = list(estimate = unname(line$A1)), slope = list(estimate = unname(line$B1)))
}

reitsma_curves <- function(data, fpr) {
  fit <- mada::reitsma(data, control = list(reltol = 1e-14, maxiter = 2000))
  list(rutter_gatsonis = mada::sroc(fit, fpr = fpr, type = "ruttergatsonis")[, 2],
       sens_on_fpr = mada::sroc(fit, fpr = fpr, type = "naive")[, 2])
}
