# The R column of the guide to pydta.compat.mada, line for line.
# packages: mada

guide <- function(data) {
  pdf(NULL)
  on.exit(dev.off())
  # Attaching mada must not mask anything for the oracles that run later in this session.
  before <- search()
  on.exit(for (name in setdiff(search(), before)) detach(name, character.only = TRUE), add = TRUE)
  evalq({
    library(mada)
    pet$large <- pet$TP + pet$FN > 25
    d <- madad(pet)
    test_value <- d$sens.htest$statistic
    forest(d, type = "sens")
    dor <- madauni(pet)
    dor_value <- confint(dor)
    tight <- list(reltol = 1e-14)
    fit <- reitsma(pet, control = tight)
    summary(fit)
    coef_value <- coef(fit)
    auc_value <- AUC(fit)$AUC
    plot(fit, predict = TRUE)
    crosshair(fit)
    mslSROC(pet, add = TRUE, lty = 2)
    summary(SummaryPts(fit, n.iter = 1e4))
    f <- cbind(tsens, tfpr) ~ large
    m0 <- reitsma(pet, method = "ml")
    m1 <- reitsma(pet, formula = f, method = "ml")
    anova_value <- anova(m0, m1)$statistic
    theta_value <- coef(phm(pet))
    lapply(mget(ls(pattern = "_value$")), unname)
  }, list2env(list(pet = data), parent = globalenv()))
}
