# glmnet, answering the same requests as benchmarks/worker.py.
suppressMessages(library(glmnet))

read_npy <- function(folder, name) {
  file <- file(file.path(folder, paste0(name, ".npy")), "rb")
  on.exit(close(file))
  readBin(file, "raw", 8)
  header <- readChar(file, readBin(file, "integer", size = 2, signed = FALSE))
  shape <- as.numeric(strsplit(sub(".*\\((.*)\\).*", "\\1", header), ", ?")[[1]])
  values <- readBin(file, if (grepl("<f", header)) "double" else "integer", prod(shape),
                    size = as.integer(sub(".*<[fi]([48]).*", "\\1", header)))
  if (length(shape) == 1) return(values)
  matrix(values, shape[1], shape[2], byrow = !grepl("True", header))
}

load_problem <- function(folder) {
  problem <- jsonlite::fromJSON(file.path(folder, "problem.json"))
  part <- function(name) read_npy(folder, name)
  problem$X <- if (file.exists(file.path(folder, "X.npy"))) part("X") else
    Matrix::sparseMatrix(j = part("indices"), p = part("indptr"), x = part("data"),
                         dims = problem$shape, index1 = FALSE)
  problem$y <- part("y")
  problem$alphas <- part("alphas")
  if (problem$task == "cv") problem$folds <- part("folds") + 1
  problem
}

# `steps` reaches a single penalty by a short path, which is often quicker.
fit <- function(problem, tolerance, steps = 1, threads = 1, ...) {
  alphas <- problem$alphas
  if (steps > 1) alphas <- exp(seq(log(problem$first_alpha), log(alphas), length.out = steps))
  # glmnet divides a Gaussian ridge penalty by sd(y); undo that.
  spread <- if (problem$family == "gaussian") sqrt(mean((problem$y - mean(problem$y))^2)) else 1
  total <- problem$l1_ratio + (1 - problem$l1_ratio) * spread
  control <- list(fdev = 0, devmax = 1)
  if (!is.null(tolerance)) control <- c(control, thresh = tolerance, maxit = 1e8)
  solve <- function(method, ...) {
    method(problem$X, problem$y, family = problem$family, alpha = problem$l1_ratio / total,
           lambda = alphas * total, standardize = FALSE, control = control, ...)
  }
  if (problem$task != "cv") return(solve(glmnet, ...))
  if (threads > 1) doMC::registerDoMC(threads)
  solve(cv.glmnet, foldid = problem$folds, parallel = threads > 1, ...)$glmnet.fit
}

write_answer <- function(model, steps, file) {
  kept <- steps:length(model$lambda)
  betas <- if (is.list(model$beta)) model$beta else list(model$beta)
  coefs <- do.call(rbind, lapply(betas, function(beta) as.matrix(beta[, kept, drop = FALSE])))
  intercepts <- matrix(model$a0, nrow = length(betas))[, kept]
  writeBin(as.double(c(length(kept), kept - steps, intercepts, coefs)), file)
}

handlers <- list(
  prepare = function(request) {
    problem <<- load_problem(request$folder)
    chosen <<- request$options
    tiny <- problem
    tiny$X <- matrix(sin(1:120), 60)
    if (!is.matrix(problem$X)) tiny$X <- Matrix::Matrix(tiny$X, sparse = TRUE)
    tiny$y <- rep(0:1, 30)
    tiny$task <- "path"
    fit(tiny, NULL)
    list(ready = TRUE)
  },
  run = function(request) {
    invisible(gc(full = FALSE))
    list(seconds = I(vapply(seq_len(request$repeats), function(...) {
      start <- Sys.time()
      model <<- do.call(fit, c(list(problem, request$tolerance), chosen))
      as.numeric(Sys.time() - start, units = "secs")
    }, 0)))
  },
  answer = function(request) {
    write_answer(model, max(chosen$steps, 1), request$file)
    list(version = as.character(packageVersion("glmnet")))
  }
)

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  request <- jsonlite::fromJSON(line)
  reply <- tryCatch(suppressWarnings(handlers[[request$command]](request)),
                    error = function(error) list(error = conditionMessage(error)))
  cat(jsonlite::toJSON(reply, auto_unbox = TRUE, digits = NA), "\n", sep = "")
  flush(stdout())
}
