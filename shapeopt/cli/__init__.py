"""The command line. Commands parse, call and print; they import the rest on demand."""
