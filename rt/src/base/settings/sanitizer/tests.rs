use proptest::prelude::*;

use super::*;

/// Reads `ASAN_OPTIONS` and then `LSAN_OPTIONS`.
fn read(address: &str, leak: &str) -> (Settings, Remarks) {
    let sources = [
        Source { name: "ASAN_OPTIONS", scope: Scope::Address, text: address.as_bytes() },
        Source { name: "LSAN_OPTIONS", scope: Scope::Leak, text: leak.as_bytes() },
    ];
    let mut settings = Settings::DEFAULT;
    let remarks = translate(Layout::AddressSanitizer, &sources, &mut settings);
    (settings, remarks)
}

#[test]
fn every_key_is_documented() {
    let manual = include_str!("../../../../../docs/guide/replacing-addresssanitizer.md");
    let options = manual.split("\n## ").find(|section| section.starts_with("Options")).unwrap();
    for name in KEYS.iter().map(|key| key.name) {
        assert!(["`", "="].iter().any(|end| options.contains(&format!("`{name}{end}"))), "{name}");
    }
}

#[test]
fn errors_and_leaks_end_as_under_address_sanitizer() {
    use Ending::{Abort, Natural, Status};
    let cases = [
        ("", "", Status(1), Status(1)),
        ("exitcode=5", "exitcode=23", Status(23), Status(23)),
        ("exitcode=-1", "", Status(255), Status(255)),
        ("abort_on_error=1", "", Abort, Abort),
        ("abort_on_error=1", "exitcode=0", Abort, Natural),
        ("halt_on_error=0", "", Status(1), Natural),
        ("", "halt_on_error=0", Status(1), Status(1)),
    ];
    for (address, leak, after_error, after_leak) in cases {
        let settings = read(address, leak).0;
        let endings = (settings.error_ending, settings.leak_ending);
        assert_eq!(endings, (after_error, after_leak), "{address} {leak}");
    }
}

#[test]
fn quotes_keep_separators_and_the_last_value_wins() {
    let text = " log_suffix=a,log_path='x: y'strip_path_prefix=\"it's\"\r\n\tlog_suffix=b=c::";
    let (settings, remarks) = read(text, "");
    assert_eq!(remarks.error, None);
    assert_eq!(settings.log_path, Some("x: y".into()));
    assert_eq!((&*settings.path_prefix, &*settings.log_suffix), ("it's", "b=c"));
}

#[test]
fn each_variable_has_its_own_suppressions() {
    let settings = read("suppressions=a", "suppressions=l").0;
    assert_eq!(settings.asan_suppressions, Some("a".into()));
    assert_eq!(settings.lsan_suppressions, Some("l".into()));
    assert_eq!(settings.stack_depth, Some(FULL_DEPTH));
}

#[test]
fn an_error_names_its_variable_and_cause() {
    let cases = [
        ("exitcode", "'=' is missing after \"exitcode\""),
        ("log_path='a", "a quote is not closed after \"log_path\""),
        ("detect_leaks=2", "detect_leaks takes 1 or 0, not \"2\""),
        ("exitcode=0x10", "exitcode takes a whole number, not \"0x10\""),
        ("handle_segv=3", "handle_segv takes 0, 1 or 2, not \"3\""),
    ];
    for (text, cause) in cases {
        assert_eq!(read(text, "").1.error, Some(format!("cannot use ASAN_OPTIONS: {cause}")));
    }
}

#[test]
fn only_a_lacking_key_that_asks_for_more_draws_a_warning() {
    let warnings = |text| read(text, "").1.warnings;
    assert_eq!(
        warnings("redzone=32:redzone=64"),
        ["ignoring redzone=64: CoreTrace has no such check"]
    );
    assert_eq!(warnings("redzone=64:redzone=16:print_stacktrace=1:use_stacks=x:=1"), [""; 0]);
}

#[test]
fn forbidding_handlers_makes_only_the_handled_signals_exclusive() {
    let signals = read("allow_user_segv_handler=0:handle_sigbus=0", "").0.signals;
    assert_eq!((signals.segv, signals.bus), (Handling::Exclusive, Handling::Default));
}

proptest! {
    #[test]
    fn any_value_is_taken_or_refused_by_name(value in "-?[0-9]{0,22}|true|no|[^ ,:\t\r\n'\"]{1,4}") {
        for key in KEYS {
            let text = format!("{}={value}", key.name);
            let (settings, remarks) = read(&text, &text);
            prop_assert!(remarks.error.is_none_or(|error| error.contains(key.name)));
            prop_assert!(settings.stack_depth.is_none_or(|depth| depth <= super::super::MAX_DEPTH));
        }
    }
}
