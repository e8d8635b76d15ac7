//! A guide as a test sees it: commands to run, and the output that it shows.

use std::fs;

use hprofrs_test_support::workspace;

pub struct Guide(String);

impl Guide {
    pub fn read(name: &str) -> Self {
        Self(fs::read_to_string(workspace().join(format!("docs/guides/{name}.md"))).unwrap())
    }

    fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        let fenced = self.0.split("```").skip(1).step_by(2);
        fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
    }

    /// Each `sh` block, in order.
    pub fn scripts(&self) -> Vec<&str> {
        self.blocks("sh").collect()
    }

    /// Both the page's `text` blocks and the real output must have each of these, however they space and wrap it.
    #[track_caller]
    pub fn assert_shows(&self, output: &str, key_texts: &[&str]) {
        let evenly_spaced = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        let shown = evenly_spaced(&String::from_iter(self.blocks("text")));
        for text in key_texts {
            assert!(shown.contains(text), "the guide does not show {text:?}");
            assert!(evenly_spaced(output).contains(text), "no {text:?} in\n{output}");
        }
    }
}
