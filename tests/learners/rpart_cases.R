# Fits rpart to each case in a folder, and writes its nodes and cp table beside it.
library(rpart)
for (path in Sys.glob(file.path(commandArgs(TRUE), "*.rows"))) {
  rows <- read.csv(path)
  settings <- read.csv(sub("rows$", "settings", path))
  for (name in grep("^[yc]", names(rows), value = TRUE)) rows[[name]] <- factor(rows[[name]])
  columns <- grep("^[xc]", names(rows), value = TRUE)
  control <- c(settings[names(settings) != "split"], maxsurrogate = 0, maxcompete = 0)
  fit <- rpart(
    reformulate(columns, "y"), rows, weights = weight, method = "class",
    parms = list(split = settings$split),
    control = do.call(rpart.control, c(control, list(xval = rows$fold + 1)))
  )
  nodes <- fit$frame
  split <- nodes$var != "<leaf>"
  test <- rep("", nrow(nodes))
  below_is_even <- rep(NA, nrow(nodes))
  for (i in seq_len(sum(split))) {
    at <- which(split)[i]
    index <- fit$splits[i, "index"]
    if (fit$splits[i, "ncat"] > 1) {
      even <- levels(rows[[as.character(nodes$var[at])]])[which(fit$csplit[index, ] == 1)]
      test[at] <- paste(even, collapse = " ")
    } else {
      test[at] <- sprintf("%.17g", index)
      below_is_even[at] <- fit$splits[i, "ncat"] < 0
    }
  }
  write.csv(
    data.frame(
      id = rownames(nodes), column = match(nodes$var, columns) - 1, test, below_is_even,
      rows = nodes$n, errors = nodes$dev, label = levels(rows$y)[nodes$yval]
    ),
    sub("rows$", "nodes", path), row.names = FALSE, na = ""
  )
  write.table(fit$cptable, sub("rows$", "table", path), row.names = FALSE, col.names = FALSE)
}
