use anyhow::Result;

use super::Sources;
use crate::compat::request;
use crate::config::Policy;
use crate::load::Loaded;

#[test]
fn a_request_gets_no_compiler_flags_from_a_projects_config() -> Result<()> {
    let project = tempfile::tempdir()?;
    let root = project.path();
    std::fs::write(root.join("a.c"), "int a;\n")?;
    let params = serde_json::json!({"input": "a.c", "invoke": "clang-tidy"});
    let policy = Policy::Client { root: root.to_owned() };
    let config = Loaded::new(vec![request::document(&params, root)?], root, policy)?.config;
    for (extra, refusals) in [("", 0), ("ExtraArgs: [-DX]", 1), ("\"ExtraArgsBefore\": [-DX]", 1)] {
        std::fs::write(root.join(".clang-tidy"), format!("Checks: 'misc-*'\n{extra}\n"))?;
        let report = super::run(&Sources::find(&config)?, &config, &|_, _| {})?;
        let reasons = Vec::from_iter(report.failures().map(|failure| &failure.reason));
        assert_eq!(reasons.len(), refusals, "{reasons:?}");
        assert!(reasons.iter().all(|reason| reason.contains("ExtraArgs")), "{reasons:?}");
    }
    Ok(())
}
