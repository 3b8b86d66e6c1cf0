# Predict the rows that lack y, by the tree of least cross-validated error on the others.
# Usage: Rscript rpart.R ROWS.csv CLASSES PREDICTIONS.txt
library(rpart)
args <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(args[1])
for (name in grep("^factor", names(rows), value = TRUE)) rows[[name]] <- factor(rows[[name]])
if (as.integer(args[2])) rows$y <- factor(rows$y)

set.seed(0)
model <- rpart(y ~ ., rows[!is.na(rows$y), ], cp = 0, maxcompete = 0)
model <- prune(model, cp = model$cptable[which.min(model$cptable[, "xerror"]), "CP"])
write.table(predict(model, rows[is.na(rows$y), ]), args[3], row.names = FALSE, col.names = FALSE)
