//! The words for a call that the runtime turned down, in both layouts.

use super::explanation::{bytes, of_address, setting};
use crate::base::settings;
use crate::diagnosis::finding::{Finding, Refusal};
use crate::diagnosis::symbols::sanitizer_listing::address;

pub fn sentence(finding: &Finding, refusal: Refusal) -> String {
    let function = finding.library_function.unwrap_or_default();
    match refusal {
        Refusal::TooBig { size, .. } if size.cast_signed() < 0 => format!(
            "This asks {function} for {}, which is {} as a signed number; a length may have gone below zero.",
            bytes(size),
            size.cast_signed()
        ),
        Refusal::TooBig { size, limit } => {
            format!("This asks {function} for {}, and the limit is {}.", bytes(size), bytes(limit))
        }
        Refusal::SizeOverflow { count, size } => format!(
            "This asks {function} for {count} times {}, which is more than a size_t can count.",
            bytes(size)
        ),
        Refusal::Alignment { alignment, size } => {
            let fault = match function {
                _ if !alignment.is_power_of_two() => "is not a power of two".to_owned(),
                "posix_memalign" => "is less than the size of a pointer".to_owned(),
                _ => format!("does not divide the size of {}", bytes(size)),
            };
            format!("This asks {function} for an alignment of {alignment}, which {fault}.")
        }
        Refusal::OutOfMemory { size } => {
            format!("This asks {function} for {}, which the system did not give.", bytes(size))
        }
        Refusal::PastSoftLimit { size } => format!(
            "This asks {function} for {}, when the process is past its soft limit on resident memory.",
            bytes(size)
        ),
        Refusal::NotABlock => format!(
            "The pointer given to {function} is not the start of a live block: {}.",
            of_address(finding.address)
        ),
        Refusal::BoundsOutOfOrder => "This annotation puts a container's elements outside its storage, or an end before its start.".to_owned(),
    }
}

pub fn advice(refusal: Refusal) -> Option<String> {
    let is_allocation = !matches!(refusal, Refusal::NotABlock | Refusal::BoundsOutOfOrder);
    (is_allocation && !settings::get().allocator_may_return_null).then(|| {
        format!(
            "  If the program copes with an allocation that fails, run with {}.",
            setting("CT_ALLOCATOR_MAY_RETURN_NULL=1", "ASAN_OPTIONS=allocator_may_return_null=1")
        )
    })
}

/// The name in AddressSanitizer's `SUMMARY:` line.
pub fn sanitizer_name(finding: &Finding, refusal: Refusal) -> String {
    let function = finding.library_function.unwrap_or_default();
    match refusal {
        Refusal::SizeOverflow { .. } => format!("{function}-overflow"),
        Refusal::Alignment { .. } if matches!(function, "aligned_alloc" | "posix_memalign") => {
            format!("invalid-{}-alignment", function.replace('_', "-"))
        }
        Refusal::PastSoftLimit { .. } => "rss-limit-exceeded".to_owned(),
        Refusal::NotABlock | Refusal::BoundsOutOfOrder => format!("bad-{function}"),
        _ => finding.kind.name().to_owned(),
    }
}

/// Fuzzing tools know each of these errors by the first words of its title.
pub fn sanitizer_title(finding: &Finding, refusal: Refusal, thread: i32) -> String {
    let function = finding.library_function.unwrap_or_default();
    let title = match refusal {
        Refusal::TooBig { size, limit } => {
            format!(
                "requested allocation size {size:#x} exceeds maximum supported size of {limit:#x}"
            )
        }
        Refusal::SizeOverflow { count, size } => {
            format!("{function} parameters overflow: {count} * {size}")
        }
        Refusal::Alignment { alignment, .. } => match function {
            "aligned_alloc" | "posix_memalign" => {
                format!("invalid alignment requested in {function}: {alignment}")
            }
            _ => format!("invalid allocation alignment: {alignment}"),
        },
        Refusal::OutOfMemory { size } => format!("out of memory: {size:#x} bytes"),
        Refusal::PastSoftLimit { .. } => "specified RSS limit exceeded".to_owned(),
        Refusal::NotABlock => {
            format!("attempting to call {function}() for {}", address(finding.address))
        }
        Refusal::BoundsOutOfOrder => format!("bad parameters to {function}"),
    };
    format!("{title} (thread T{thread})")
}
