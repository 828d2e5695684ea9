//! Reads the model files that drive some of the stack analyzer's rules.

use std::io::ErrorKind;

use anyhow::{Context, Result};
use coretrace_abi::layout::{MODEL_DIR, MODELS};
use coretrace_analyzer::{Models, Subject};
use coretrace_findings::read_text;

use crate::config::StackConfig;
use crate::embedded_assets;

/// Also returns warnings about the files.
pub fn load(stack: &StackConfig) -> Result<(Models, Vec<String>)> {
    let shipped = embedded_assets::environment()?.prefix.join(MODEL_DIR);
    let chosen = [
        (&stack.resource_model, Subject::Resources, "resources"),
        (&stack.buffer_model, Subject::Buffers, "buffers"),
        (&stack.escape_model, Subject::Escapes, "escapes"),
    ];
    let (mut models, mut warnings, mut loaded) = (Models::default(), Vec::new(), Vec::new());
    for ((chosen, subject, noun), name) in chosen.into_iter().zip(MODELS) {
        let own = chosen.clone().map(|path| (path, false));
        for (path, is_shipped) in own.into_iter().chain([(shipped.join(name), true)]) {
            let shown = path.display();
            let text = match read_text(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound && is_shipped => {
                    warnings.push(format!(
                        "the model {shown} is missing, so less is found; reinstall CoreTrace"
                    ));
                    break;
                }
                text => text.with_context(|| format!("cannot read the model {shown}"))?,
            };
            let includes_shipped =
                models.add(&text, is_shipped).with_context(|| format!("in the model {shown}"))?;
            if !includes_shipped {
                loaded.push((path, subject, noun));
                break;
            }
        }
    }
    for (path, _, noun) in loaded.iter().filter(|(_, subject, _)| !models.describe(*subject)) {
        warnings.push(format!(
            "the model {} has no line about {noun}, so less is found; is it the right file, and whole?",
            path.display()
        ));
    }
    Ok((models, warnings))
}
