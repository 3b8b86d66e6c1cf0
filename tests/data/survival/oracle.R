# Writes this folder's files. Run it from here: Rscript oracle.R
library(rpart)
library(survival)

write <- function(table, name) write.csv(table, name, row.names = FALSE, na = "", quote = FALSE)

oracle <- function(name, rows, depth, copies = rep(1, nrow(rows))) {
  # rpart's pooled hazard ignores weights, so a weighted case is given to it as repeated rows.
  rows$fold <- seq_len(nrow(rows)) %% 4 + 1
  given <- rows[rep(seq_len(nrow(rows)), copies), ]
  least <- if (all(copies == 1)) 7 else 1
  fit <- rpart(
    Surv(time, event) ~ ., given[names(given) != "fold"], method = "exp",
    control = rpart.control(
      cp = 0, maxdepth = depth, minsplit = 3 * least - 1, minbucket = least, xval = given$fold
    )
  )
  given$leaf <- fit$where
  rows$weight <- copies
  rows$leaf <- fit$where[cumsum(copies)]
  write(rows, paste0(name, ".csv"))

  curves <- lapply(split(given, given$leaf), function(own) {
    survfit(Surv(time, event) ~ 1, own, conf.type = "log-log")
  })
  leaves <- as.integer(names(curves))
  write(data.frame(
    leaf = leaves, hazard_ratio = fit$frame$yval[leaves], deviance = fit$frame$dev[leaves],
    median = sapply(curves, function(curve) summary(curve)$table[["median"]]),
    concordance = concordance(Surv(time, event) ~ predict(fit), given, reverse = TRUE)$concordance
  ), paste0(name, "_leaves.csv"))
  write(as.data.frame(fit$cptable), paste0(name, "_sequence.csv"))
  if (nrow(rows) < 1000 && depth < 30) {
    write(do.call(rbind, Map(function(leaf, curve) {
      data.frame(
        leaf, time = curve$time, at_risk = curve$n.risk, survival = curve$surv,
        low = curve$lower, high = curve$upper
      )
    }, leaves, curves)), paste0(name, "_curves.csv"))
  }
}

prostate <- with(stagec, data.frame(time = pgtime, event = pgstat, age, eet, g2, grade, gleason, ploidy))
lung <- with(veteran, data.frame(time, event = status, trt, celltype, karno, diagtime, age, prior))
breast <- with(rotterdam, data.frame(time = dtime, event = death, age, size, grade, nodes, pgr))
# One level deeper, rpart drops a surrogate for being wrong in only one row, and gpucart keeps it.
oracle("stagec", prostate, 3)
oracle("stagec_complete", na.omit(prostate), 30)
oracle("veteran", lung, 3)
oracle("rotterdam", breast, 4)
oracle("weighted", lung, 2, copies = seq_len(nrow(lung)) %% 3 + 1)
