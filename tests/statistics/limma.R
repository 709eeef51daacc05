# Writes limma.csv for test_statistics.py, from the simulated cohort in cohort.csv: Rscript limma.R
cohort <- read.csv("cohort.csv")
y <- t(as.matrix(cohort[grep("^f", names(cohort))]))
answer <- function(design, name, tested) {
  fit <- limma::eBayes(limma::lmFit(y, model.matrix(design, cohort)))
  top <- limma::topTable(fit, tested, Inf, sort.by = "none", confint = TRUE)
  if (length(tested) > 1) top$logFC <- top$CI.L <- NA
  data.frame(design = name, feature = rownames(y), change = top$logFC, low = top$CI.L, p = top$P.Value)
}
found <- rbind(
  answer(~ batch + age + two, "two", "twotumour"),
  answer(~ pair + batch + age + two, "paired", "twotumour"),
  answer(~ batch + age + three, "three", c("threeb", "threec")),
  answer(~ batch + age + value, "value", "value")
)
found[3:5] <- signif(found[3:5], 6)
write.csv(found, "limma.csv", row.names = FALSE, quote = FALSE)
