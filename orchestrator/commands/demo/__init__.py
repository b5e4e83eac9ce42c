"""`train demo` and the example project that it plays on."""
