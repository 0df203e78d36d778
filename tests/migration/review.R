install.packages("meta")
library(meta)
library(lme4)
setwd("C:/Users/someone/review")

d <- data.frame(study = c("001", "NA", "=1+1", "O'Neil \"B\"", "Ünal", "a\nimport os", "g", "h"),
                TP = c(40, 18, 61, 25, 33, 52, 12, 70), FN = c(5, 9, 4, 14, 3, 20, 6, 6),
                FP = c(7, 3, 22, 4, 15, 5, 9, 30), TN = c(80, 60, 71, 90, 42, 110, 35, 66))
View(d)
sens <- metaprop(TP, TP + FN, study, data = d)
sens
forest(sens)
# Two overlapping sets of studies
for (rows in list(1:6, 3:8)) {
  part <- d[rows, ]
  dor <- meta::metabin(part$TP, part$TP + part$FN, part$FP, part$FP + part$TN, sm = "DOR")
}
long <- rbind(transform(d, true = TP, n = TP + FN, sens = 1), transform(d, true = TN, n = TN + FP, sens = 0))
long$spec <- 1 - long$sens

fit <- glmer(cbind(true, n - true) ~ 0 + sens + spec + (0 + sens + spec | study), long, binomial)
round(fixef(fit), 2)
rm(list = ls(all.names = TRUE))
