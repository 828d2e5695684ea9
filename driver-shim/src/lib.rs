//! Turns clang's command line into one that checks the program.
