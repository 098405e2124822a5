# R's estimators of one column, each with its defaults: Rscript real_peers.R FOLDER PEER...
# A case is a file of two lines, its rows and some edges. Each peer's cdf at the edges is written beside it.

peers <- list(
  logspline = function(rows, edges) logspline::plogspline(edges, logspline::logspline(rows)),
  mclust = function(rows, edges) {
    mclust::cdfMclust(mclust::densityMclust(rows, plot = FALSE, verbose = FALSE), edges)$y
  },
  ks = function(rows, edges) {
    h <- ks::hpi(rows)
    vapply(edges, function(x) mean(pnorm(x, rows, h)), 0)
  },
  kde1d = function(rows, edges) kde1d::pkde1d(edges, kde1d::kde1d(rows))
)

arguments <- commandArgs(trailingOnly = TRUE)
for (peer in arguments[-1]) {
  suppressMessages(library(peer, character.only = TRUE))
  for (case in Sys.glob(file.path(arguments[1], "*.case"))) {
    output <- sub("case$", peer, case)
    if (file.exists(output)) next
    numbers <- lapply(strsplit(readLines(case), " "), as.numeric)
    set.seed(0)
    capture.output(cdf <- tryCatch(suppressWarnings(peers[[peer]](numbers[[1]], numbers[[2]])), error = function(e) NaN))
    writeLines(sprintf("%.17g", cdf), output)
  }
}
