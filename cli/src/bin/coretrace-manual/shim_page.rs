//! The man page of a shim.

use clap_mangen::roff::{Roff, bold, italic, roman};
use coretrace_driver_shim::{Driver, help};

pub fn text(driver: Driver, source: &str) -> String {
    let name = driver.command_name();
    let (clang, other) = match driver {
        Driver::C => ("clang", Driver::Cxx),
        Driver::Cxx => ("clang++", Driver::C),
    };
    let mut page = Roff::new();
    page.control("TH", [name, "1", " ", source]);
    page.control("SH", ["NAME"]);
    page.text([roman(format!("{name} - run {clang}, adding checks for memory errors"))]);
    page.control("SH", ["SYNOPSIS"]).text([bold(name), roman(" "), italic(help::USAGE)]);
    page.control("SH", ["DESCRIPTION"]).text([roman(help::ABOUT)]);
    for (heading, rows) in [("OPTIONS", help::flags()), ("ENVIRONMENT", help::variables())] {
        page.control("SH", [heading]);
        for (term, meaning) in rows {
            page.control("TP", []).text([bold(term)]).text([roman(meaning)]);
        }
    }
    page.control("SH", ["EXAMPLES"]);
    page.text([roman(format!("{name} --instrument -O2 -c main.c"))]).control("PP", []);
    page.text([roman(r#"make CC="coretrace-cc --instrument" CXX="coretrace-cxx --instrument""#)]);
    page.control("SH", ["SEE ALSO"]).text([
        bold("coretrace"),
        roman("(1), "),
        bold(other.command_name()),
        roman("(1), "),
        bold("clang"),
        roman("(1)"),
    ]);
    page.render()
}
