//! The page in a real browser.

use std::process::Command;

use coretrace_findings::render::Format;
use coretrace_findings::{Failure, Output, Related, Report, Rule, Stream};
use serde_json::{Value, json};

use crate::project::{Project, RULE, full_report, text};

/// The value of `script`, which sees the report's document as `page`. It runs in a page around the
/// report, since the report's own policy would stop it.
fn evaluate(project: &Project, report: &Report, script: &str) -> Value {
    project.write("report.html", &text(report, Format::Html));
    project.write(
        "driver.html",
        &format!(
            "<meta charset=utf-8><iframe src=report.html></iframe><script>onload = () => {{
                const page = frames[0].document, all = (it) => [...page.querySelectorAll(it)];
                const value = (() => {{ {script} }})();
                document.documentElement.textContent = encodeURIComponent(JSON.stringify(value));
            }}</script>"
        ),
    );
    let output = Command::new("chromium")
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"])
        .args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"])
        .arg(format!("--user-data-dir={}", project.path("profile").display()))
        .arg("--dump-dom")
        .arg(project.path("driver.html"))
        .output()
        .expect("chromium, which `ci/with-tools test` installs");
    let dump = String::from_utf8(output.stdout).unwrap();
    let encoded = dump.trim().trim_start_matches("<html>").trim_end_matches("</html>");
    serde_json::from_slice(&Vec::from_iter(percent_encoding::percent_decode_str(encoded)))
        .unwrap_or_else(|_| panic!("{dump}{}", String::from_utf8_lossy(&output.stderr)))
}

#[test]
fn the_page_counts_and_filters() {
    let project = Project::new();
    let script = r##"
        const controls = page.getElementById("filters").elements;
        const choose = (choices) => {
            for (const name of ["severity", "tool", "rule", "status", "text"]) {
                controls[name].value = choices[name] ?? "";
                controls[name].dispatchEvent(new Event("input", {bubbles: true}));
            }
            const shown = all(".finding .message, #nothing").filter((it) => it.checkVisibility());
            return shown.map((it) => it.textContent.split(" ")[0]).join() + ": " + controls.shown.value;
        };
        return {
            counts: all("#counts div").map((it) => it.textContent).join(),
            verdict: all("#verdict strong")[0].textContent,
            excerpt: all(".here").map((it) => it.textContent)[0],
            frames: all(".stack td:first-child").map((it) => it.textContent).join(),
            isStyled: frames[0].getComputedStyle(all("#counts")[0]).display == "flex",
            filtered: [
                {}, {severity: "warning"}, {tool: "checker"}, {rule: "r476"}, {status: "confirmed"},
                {text: "THREE;  third"}, {tool: "third", severity: "info"}, {tool: "tool", rule: "r401"},
            ].map(choose),
            path: all(".path tr").map((it) => it.textContent),
            table: all("#overview tbody tr").map((row) => [...row.cells].map((it) => it.textContent).join()),
            chosen: [0, 1, 3].map((at) => (all("[data-filters]")[at].click(), controls.shown.value)),
            help: (all("#overview [popovertarget]")[0].click(), all(":popover-open pre")[0].textContent),
        };"##;
    let mut report = full_report(&project);
    let other = report.runs.iter_mut().find(|run| run.tool == "other").unwrap();
    other.rules.push(Rule { id: "r476".into(), ..Rule::from(&RULE) });
    assert_eq!(
        evaluate(&project, &report, script),
        json!({
            "counts": "Errors3,Warnings1,Notes1,Confirmed by a run1,In the baseline0",
            "verdict": "Incomplete",
            "excerpt": "/*é😀*/ bug;\n",
            "frames": "f,start,f,start",
            "isStyled": true,
            "filtered": [
                "other,checker,other,third,third: 5 of 5",
                "third: 1 of 5",
                "other,checker: 2 of 5",
                "other,third: 2 of 5",
                "other: 1 of 5",
                "third,third: 2 of 5",
                "third: 1 of 5",
                "No: 0 of 5",
            ],
            "path": ["seea.c:4:1four;", "seea.c:4:1four;", "other says soa.c:1:1bug;"],
            "table": [
                "r401 checker,1,,",
                "r476 other Help,1,,", "a.c,1,,",
                "r672 other,1,,", "a.c,1,,",
                "r476 third,,1,", "a.c,,1,",
                "third,,,1", "a.c,,,1",
            ],
            "chosen": ["1 of 5", "1 of 5", "1 of 5"],
            "help": "Do *not* write `bug`.\n",
        })
    );
}

#[test]
fn hostile_text_stays_text() {
    const HOSTILE: &str = r#""'></pre></select></script><img src=x onerror=alert(1)><script>alert(2)</script><!--&lt;"#;
    let (project, hostile) = (Project::new(), || HOSTILE.to_owned());
    let file = HOSTILE.replace('/', "");
    project.write(&file, &format!("{HOSTILE}\n{HOSTILE} \u{202e}\n"));
    let mut tool = project.checker().finds(2, 416).but(|it| {
        it.location.file = project.path(&file);
        (it.tool, it.rule_id, it.message, it.function) =
            (hostile(), hostile(), hostile(), Some(hostile()));
        it.related = vec![project.note(&file, 1, 0)];
        it.related[0].message = hostile();
        (it.stacks[0].label, it.stacks[0].frames[0].function) = (hostile(), hostile());
    });
    let run = &mut tool.run;
    (run.tool, run.version, run.is_uninterpreted) = (hostile(), Some(hostile()), true);
    run.output.push(Output { stream: Stream::Stderr, text: hostile() });
    run.failures.push(Failure { file: None, reason: hostile(), details: vec![hostile()] });
    let mut twin = project.tool("twin").finds(2, 416).but(|it| {
        it.location.file = project.path(&file);
        (it.rule_id, it.message, it.function) = (hostile(), hostile(), Some(hostile()));
        it.path = vec![Related { message: hostile(), ..project.note(&file, 1, 0) }];
        it.fix = Some(project.fix(&file, 1, 1..1, HOSTILE));
    });
    let (id, summary, explanation) = (hostile(), hostile() + "!", hostile());
    twin.run.rules.push(Rule { id, summary, explanation, ..Rule::from(&RULE) });
    let mut report = project.report([tool, twin]);
    report.skipped_tools.push(hostile());

    let script = format!(
        r##"const hostile = decodeURIComponent("{}");
        const places = [".message", ".facts", ".notes", ".excerpt", ".here", ".stack summary", ".stack table",
            ".rule", ".other", ".gap p", ".gap pre", "#tools table", "select[name=rule]",
            ".path td", ".fix", "#overview tbody", ".help h2", ".help p", ".help pre"];
        const menu = all("select[name=tool]")[0];
        menu.selectedIndex = 1;
        menu.dispatchEvent(new Event("input", {{bubbles: true}}));
        return {{
            altered: places.filter((it) => !all(it)[0].textContent.includes(hostile)),
            active: all("script, img, [src], [href], [onerror]").map((it) => it.tagName),
            reorders: page.body.textContent.includes("\u202e"),
            shown: all("output")[0].value,
        }};"##,
        percent_encoding::utf8_percent_encode(HOSTILE, percent_encoding::NON_ALPHANUMERIC)
    );
    assert_eq!(
        evaluate(&project, &report, &script),
        json!({"altered": [], "active": ["SCRIPT"], "reorders": false, "shown": "1 of 1"})
    );
}
