"""Small helpers that know nothing of Tierflow's subject."""
