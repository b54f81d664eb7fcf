"""`make bench`: each file in suites/ measures provision beside what people use today, as ratios within one run."""
