"""`mslight-serve`: one model, kept loaded, behind a page and an API."""
