"""Other systems' jobs are expected not to fail, run late or write an unusual number of rows."""
