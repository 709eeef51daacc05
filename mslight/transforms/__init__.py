"""What a fold learns before its model: filters, imputation, normalisation and scaling."""
