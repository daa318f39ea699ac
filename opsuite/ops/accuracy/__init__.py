"""One elementwise function, or its derivative, over a range of arguments."""
