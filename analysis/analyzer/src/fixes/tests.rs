use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use coretrace_findings::{Edit, Severity};

use super::*;

/// A finding whose fix replaces these columns of a line of `analyzed`.
fn finding(file: &Path, analyzed: &[u8], line: u32, columns: [u32; 2], text: &str) -> Diagnostic {
    let [start, end] = columns.map(|column| Location { file: file.to_owned(), line, column });
    Diagnostic {
        tool: crate::TOOL.into(),
        location: start.clone(),
        rule_id: "rule".into(),
        severity: Severity::Warning,
        message: String::new(),
        cwe: None,
        function: None,
        related: Vec::new(),
        stacks: Vec::new(),
        causes: Vec::new(),
        path: Vec::new(),
        fix: Some(Fix {
            description: String::new(),
            edits: vec![Edit { start, end, text: text.into() }],
            digest: Some(blake3::hash(analyzed).into()),
        }),
    }
}

fn reasons(refusals: &[Refusal]) -> Vec<&str> {
    refusals.iter().map(|refusal| &*refusal.reason).collect()
}

#[test]
fn an_edit_is_made_once_and_keeps_the_other_bytes_and_the_links() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [file, soft, hard] = ["file", "soft", "hard"].map(|name| folder.path().join(name));
    let old = b"\xef\xbb\xbfa\r\n\xe9b\rc\nd";
    fs::write(&file, old)?;
    fs::set_permissions(&file, Permissions::from_mode(0o750))?;
    std::os::unix::fs::symlink("file", &soft)?;
    fs::hard_link(&file, &hard)?;
    let findings = [
        finding(&soft, old, 1, [5, 5], "1"),
        finding(&hard, old, 1, [5, 5], "1"),
        finding(&file, old, 2, [2, 3], "2"),
        finding(&file, old, 3, [1, 2], ""),
        finding(&file, old, 4, [2, 2], "4"),
    ];
    let (changes, refusals) = apply(findings.iter());
    assert_eq!((changes.len(), changes[0].fixes.len(), refusals.len()), (1, 4, 0));
    assert_eq!(fs::read(&hard)?, b"\xef\xbb\xbfa1\r\n\xe92\r\nd4");
    assert!(soft.is_symlink());
    assert_eq!(file.metadata()?.mode() & 0o777, 0o750);
    assert_eq!(folder.path().read_dir()?.count(), 3);
    assert!(undo(changes).is_empty());
    assert_eq!(fs::read(&file)?, old);
    Ok(())
}

#[test]
fn what_could_lose_data_is_refused() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("file");
    fs::write(&file, "abcd\n")?;
    let (changes, refusals) = apply([finding(&file, b"abc\n", 1, [1, 2], "")].iter());
    assert_eq!((changes.len(), reasons(&refusals)), (0, vec![file::CHANGED]));

    let findings =
        [[1, 3], [2, 4], [4, 9]].map(|columns| finding(&file, b"abcd\n", 1, columns, "x"));
    fs::set_permissions(&file, Permissions::from_mode(0o444))?;
    assert_eq!(reasons(&apply(findings[..1].iter()).1), ["it is read-only"]);

    fs::set_permissions(&file, Permissions::from_mode(0o644))?;
    let (changes, refusals) = apply(findings.iter());
    assert_eq!(fs::read(&file)?, b"xcd\n");
    let expected = [
        "the fix for line 1 overlaps another; run again to make it",
        "the fix for line 1 lies outside the file",
    ];
    assert_eq!(reasons(&refusals), expected);

    fs::write(&file, "edited")?;
    assert_eq!(reasons(&undo(changes)), [file::CHANGED]);
    assert_eq!(fs::read(&file)?, b"edited");
    Ok(())
}
