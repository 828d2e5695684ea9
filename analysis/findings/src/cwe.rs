//! Numbers of the Common Weakness Enumeration.

/// Tools give one bug different numbers, by how much they know of it.
const FAMILIES: &[&[u32]] = &[
    // Out of bounds. 786 and 788 are cppcheck's, for a bad index. A run sees a wrong format (134,
    // 685), a wrong size (467) or `gets` (242) as the access that it leads to.
    &[121, 119, 122, 124, 125, 127, 134, 242, 467, 685, 786, 787, 788],
    // A use or a release, after a release.
    &[415, 416, 672],
    // A use of a local after its end.
    &[562, 825],
    // Never released.
    &[401, 772],
];

/// Equal for the numbers of one family. Any other number is a family of its own.
pub fn family(number: u32) -> u32 {
    FAMILIES.iter().find(|family| family.contains(&number)).map_or(number, |family| family[0])
}

pub fn name(number: u32) -> String {
    format!("CWE-{number}")
}

/// The first `CWE-n` in `text`, in either case. 0 stands for none.
pub fn first_in(text: &str) -> Option<u32> {
    let number = |rest: &str| rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok();
    text.to_ascii_uppercase().split("CWE-").skip(1).filter_map(number).find(|&number| number > 0)
}
