"""What loadings read from outside: uploads and external databases."""
