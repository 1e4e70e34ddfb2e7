"""Light transport in tissue, and the spectra of its absorbers."""
