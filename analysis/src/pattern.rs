//! What the selectors match names with.

/// Text that a name must contain. `*` stands for anything; `^` first and `$` last tie it to the name's ends.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub String);

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        let (from_start, body) = self.0.strip_prefix('^').map_or((false, &*self.0), |body| (true, body));
        let (to_end, body) = body.strip_suffix('$').map_or((false, body), |body| (true, body));
        let mut pieces = body.split('*');
        let mut rest = Some(name);
        if from_start {
            rest = pieces.next().and_then(|first| name.strip_prefix(first));
        }
        if to_end {
            rest = match pieces.next_back() {
                Some(last) => rest.and_then(|rest| rest.strip_suffix(last)),
                None => rest.filter(|rest| rest.is_empty()),
            };
        }
        pieces.fold(rest, |rest, piece| Some(rest?.split_once(piece)?.1)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_plain_text_with_a_wildcard_and_two_anchors() {
        for (pattern, name, expected) in [
            ("Map$Entry.get", "java.util.Map$Entry.getKey", true),
            ("a.b", "axb", false),
            ("Thread-1", "Thread-10", true),
            ("Thread-1$", "Thread-10", false),
            ("^main$", "main", true),
            ("^main$", "mainmain", false),
            ("^java.*.get", "java.util.Map.getKey", true),
            ("^util", "java.util", false),
            ("^ab*ba$", "aba", false),
            ("b*a", "ab", false),
        ] {
            assert_eq!(Pattern(pattern.into()).matches(name), expected, "{pattern} on {name}");
        }
    }
}
