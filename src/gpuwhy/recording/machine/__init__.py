"""The machine that records: its driver, its CUPTI and its costs."""
