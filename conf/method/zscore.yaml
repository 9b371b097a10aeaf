name: zscore
