use std::os::unix::ffi::OsStrExt;

use proptest::prelude::*;
use proptest::sample::select;

use super::syntax::{BUDGET, FRAME_COUNT};
use super::*;

#[test]
fn a_bad_value_keeps_the_default_and_says_what_is_taken() {
    let mut settings = Settings::DEFAULT;
    for value in ["lots", "-1", "99999999999999999"] {
        assert_eq!(settings.set("CT_QUARANTINE_MB", value.as_ref()), Err(BUDGET.takes));
    }
    assert_eq!(settings.quarantine.bytes, 256 << 20);
    assert_eq!(settings.set("CT_QUARANTINE_MB", "3\r".as_ref()), Ok(()));
    assert_eq!(settings.quarantine.bytes, 3 << 20);
}

#[test]
fn the_finest_unit_of_time_wins_in_any_order() {
    let mut settings = Settings::DEFAULT;
    let mut times = |suffix: &str, value: &str| {
        settings.set(&format!("CT_AUTOFREE_SCAN_{suffix}"), value.as_ref()).ok()?;
        Some((settings.scan_period().as_nanos(), settings.scan_budget().map(|b| b.as_nanos())))
    };
    assert_eq!(times("PERIOD_MS", "0"), Some((1_000_000_000, Some(5_000_000))));
    assert_eq!(times("PERIOD_MS", "2.5"), Some((2_500_000, Some(5_000_000))));
    assert_eq!(times("PERIOD_NS", "7"), Some((7, Some(5_000_000))));
    assert_eq!(times("PERIOD_US", "9"), Some((7, Some(5_000_000))));
    assert_eq!(times("BUDGET_US", "30"), Some((7, Some(30_000))));
    assert_eq!(times("BUDGET_MS", "1"), Some((7, Some(30_000))));
    assert_eq!(times("BUDGET_NS", "0"), Some((7, None)));
    assert_eq!([times("BUDGET_MS", "-1"), times("BUDGET_MS", "nan")], [None, None]);
}

#[test]
fn the_stated_depth_limit_is_the_real_one() {
    assert!(FRAME_COUNT.takes.ends_with(&format!(" {MAX_DEPTH}")));
}

#[test]
fn every_variable_is_documented() {
    let manual = include_str!("../../../../docs/reference/settings.md");
    for variable in Settings::VARIABLES {
        assert!(manual.contains(&format!("`{variable}`")), "{variable}");
    }
}

fn value() -> impl Strategy<Value = Vec<u8>> {
    let text = prop_oneof![
        "[-+]?[0-9]{1,24}(\\.[0-9]{0,3})?",
        "[0-9]{1,2}e-?[0-9]{1,2}",
        "(?i-u:true|false|yes|no|on|off|all|lost|debug|warn|inf|nan)",
        "\\PC{1,6}",
    ];
    prop_oneof![4 => text.prop_map(String::into_bytes), 1 => prop::collection::vec(1..=255u8, 1..9)]
}

fn with(variable: &str, value: &[u8]) -> (Settings, Result<(), &'static str>) {
    let mut settings = Settings::DEFAULT;
    let outcome = settings.set(variable, OsStr::from_bytes(value));
    (settings, outcome)
}

proptest! {
    #[test]
    fn any_value_is_usable_or_changes_nothing(value in value()) {
        for variable in Settings::VARIABLES {
            let (settings, outcome) = with(variable, &value);
            prop_assert!(outcome.is_ok() || settings == Settings::DEFAULT, "{}", variable);
            prop_assert!(settings.stack_depth.is_none_or(|depth| depth <= MAX_DEPTH));
            prop_assert!(!settings.scan_period().is_zero());
        }
    }

    #[test]
    fn blanks_around_a_value_change_nothing(
        variable in select(Settings::VARIABLES),
        value in value(),
        blank in "[ \t\r\n]{1,2}",
    ) {
        let padded = [blank.as_bytes(), &value, blank.as_bytes()].concat();
        let is_taken_as_written = with(variable, b"x").0 != with(variable, b"y").0;
        prop_assert!(is_taken_as_written || with(variable, &padded) == with(variable, &value));
    }

    #[test]
    fn a_number_is_taken_exactly_or_refused(bits in any::<u64>(), shift in 0..64) {
        let number = (bits >> shift) as usize;
        let set = |variable| {
            let (settings, outcome) = with(variable, number.to_string().as_bytes());
            outcome.ok().map(|()| settings)
        };
        prop_assert_eq!(set("CT_EXITCODE").map(|s| s.error_ending), number.try_into().ok().map(Ending::Status));
        prop_assert_eq!(set("CT_TRACE_DEPTH").and_then(|s| s.trace_depth), Some(number));
        let bytes = set("CT_QUARANTINE_MB").map(|s| s.quarantine.bytes);
        prop_assert_eq!(bytes, number.checked_mul(1 << 20));
    }
}
