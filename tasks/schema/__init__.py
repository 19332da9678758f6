"""The schema of DTPs, activities and templates, and the code inside them."""
