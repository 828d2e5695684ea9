//! CoreTrace's commands.
