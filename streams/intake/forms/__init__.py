"""A module for each producer's form. Each unwraps JSON into `entries`; `detect` tells the forms apart."""
