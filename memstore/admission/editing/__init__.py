"""An edit is made on the withheld form. These put the hidden values back."""
