//! The checked functions that take structures, in one table for each subject.

mod cxx_text;
mod databases;
mod files;
mod network;
mod numbers;
mod processes;
mod signals;
mod strings;
mod threads;
mod time;

use super::function::Function;

pub const TABLES: [&[Function]; 10] = [
    cxx_text::ROWS,
    databases::ROWS,
    files::ROWS,
    network::ROWS,
    numbers::ROWS,
    processes::ROWS,
    signals::ROWS,
    strings::ROWS,
    threads::ROWS,
    time::ROWS,
];
