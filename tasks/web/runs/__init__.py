"""The pages that launch, follow and list runs."""
