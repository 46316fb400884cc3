"""Finding what is wrong with a vault or this device, and mending what is safe to mend."""
