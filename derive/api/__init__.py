"""The one place where the stages are put together. The command line and the page are thin layers over it."""
