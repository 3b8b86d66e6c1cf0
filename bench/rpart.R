# Run one rpart job; child.py is the Python twin and explains the measurements.
# Usage: Rscript rpart.R FOLDER CLASSES DEPTH MINSPLIT FOLDS REPEATS CATEGORIES SURROGATES COMPETITORS
library(rpart)
args <- commandArgs(trailingOnly = TRUE)
in_folder <- function(name) file.path(args[1], name)
job <- as.list(setNames(as.integer(args[-1]), c(
  "classes", "depth", "minsplit", "folds", "repeats", "categories", "surrogates", "competitors"
)))

read_npy <- function(name, what, size) {
  connection <- file(in_folder(name), "rb")
  on.exit(close(connection))
  readBin(connection, "raw", 8)  # magic string and version, then the header's length
  readBin(connection, "raw", readBin(connection, "integer", size = 2, signed = FALSE))
  readBin(connection, what, file.size(in_folder(name)) %/% size, size = size)
}

status_bytes <- function(key) {
  1024 * as.numeric(gsub("\\D", "", grep(key, readLines("/proc/self/status"), value = TRUE)))
}

y <- if (job$classes) factor(read_npy("y.npy", "integer", 4)) else read_npy("y.npy", "double", 8)
data <- as.data.frame(matrix(read_npy("X.npy", "double", 4), nrow = length(y), byrow = TRUE))
for (j in ncol(data) + 1 - seq_len(job$categories)) data[[j]] <- factor(data[[j]], exclude = NaN)
data$y <- y
weights <- if (file.exists(in_folder("weights.npy"))) read_npy("weights.npy", "double", 8)

control <- rpart.control(
  minsplit = job$minsplit, minbucket = 1, cp = 0, maxdepth = job$depth, xval = job$folds,
  maxcompete = job$competitors, maxsurrogate = job$surrogates
)
fit <- function(data, w) rpart(y ~ ., data, weights = w, control = control, y = FALSE)

set.seed(0)
model <- fit(head(data, 2000), head(weights, 2000))
invisible(gc())
cat("5", file = "/proc/self/clear_refs")
resident <- status_bytes("VmRSS")
times <- numeric(job$repeats)
for (i in seq_along(times)) {
  times[i] <- system.time(model <- fit(data, weights))[["elapsed"]]
  if (i == 1) extra_bytes <- max(status_bytes("VmHWM") - resident, 0)
}

if ("xerror" %in% colnames(model$cptable)) {
  model <- prune(model, cp = model$cptable[which.min(model$cptable[, "xerror"]), "CP"])
}
predictions <- model$frame$yval[model$where]
if (job$classes) predictions <- levels(y)[predictions]
writeBin(as.double(predictions), in_folder("predictions.f64"))
writeLines(
  sprintf(
    '{"times": [%s], "extra_bytes": %.0f, "leaves": %d}',
    toString(pmax(times, 0.001)),  # R's clock counts whole milliseconds
    extra_bytes, sum(model$frame$var == "<leaf>")
  ),
  in_folder("result.json")
)
