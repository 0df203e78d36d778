# The informed limits of the HSROC model, by JAGS.
# uses: informed, hsroc

fit_informed <- function(spec, ...) informed_numbers(hsroc_model(spec), spec, ...)

fit_learned <- function(spec, ...) learned_posterior(hsroc_model(spec), spec, ...)
