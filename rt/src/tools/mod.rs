pub mod autofree;
pub mod collector;
pub mod leaks;
pub mod scan;
pub mod stack_choice;
