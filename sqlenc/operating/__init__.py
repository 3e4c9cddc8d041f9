"""What a daily job does around a run: changing the stored model, keeping its views, and dry runs."""
