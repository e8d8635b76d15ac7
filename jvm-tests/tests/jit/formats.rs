//! Strict readers of the two formats, which take a torn entry for a fault.

pub struct Symbol {
    pub address: u64,
    pub size: u64,
    pub name: String,
    /// Addresses, each with its `FILE:LINE`.
    pub lines: Vec<(u64, String)>,
    pub code: Vec<u8>,
}

pub fn perf_map(text: &str) -> Vec<Symbol> {
    assert!(text.ends_with('\n'), "perf would drop the last character");
    let symbol = |line: &str| {
        let [address, size, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let [address, size] = [address, size].map(|number| u64::from_str_radix(number, 16).expect("hex"));
        assert!(size > 0 && name.len() >= 3, "{line}");
        Symbol { address, size, name: name.to_owned(), lines: Vec::new(), code: Vec::new() }
    };
    text.lines().map(symbol).collect()
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, bytes: usize) -> &'a [u8] {
        self.0.split_off(..bytes).expect("a whole record")
    }

    fn word(&mut self) -> u32 {
        u32::from_ne_bytes(self.take(4).try_into().unwrap())
    }

    fn long(&mut self) -> u64 {
        u64::from_ne_bytes(self.take(8).try_into().unwrap())
    }

    fn text(&mut self) -> String {
        let length = self.0.iter().position(|&byte| byte == 0).expect("a NUL");
        String::from_utf8(self.take(length + 1)[..length].to_vec()).expect("UTF-8")
    }
}

/// Also gives whether the file has its closing record.
pub fn jitdump(bytes: &[u8], pid: u32) -> (Vec<Symbol>, bool) {
    let mut file = Cursor(bytes);
    let machine = if cfg!(target_arch = "aarch64") { 183 } else { 62 };
    assert_eq!([(); 6].map(|()| file.word()), [0x4A69_5444, 1, 40, machine, 0, pid]);
    let (mut time, flags) = (file.long(), file.long());
    assert_eq!(flags, 0);
    let (mut symbols, mut pending, mut last_index) = (Vec::new(), None, None);
    while !file.0.is_empty() {
        let (kind, size, stamp) = (file.word(), file.word(), file.long());
        assert!(stamp >= std::mem::replace(&mut time, stamp), "time runs backwards");
        let mut body = Cursor(file.take(size as usize - 16));
        match kind {
            0 => {
                assert_eq!([body.word() == pid, body.word() > 0], [true; 2]);
                let [address, again, size, index] = [(); 4].map(|()| body.long());
                assert!(address == again && Some(index) > last_index.replace(index));
                let (of, lines): (u64, Vec<(u64, String)>) = pending.take().unwrap_or((address, Vec::new()));
                assert_eq!(of, address, "a line table comes right before its load");
                assert!(lines.is_sorted_by(|one, next| one.0 < next.0), "{lines:?}");
                assert!(lines.iter().all(|line| (address..=address + size).contains(&line.0)), "{lines:?}");
                let (name, code) = (body.text(), body.take(size as usize).to_vec());
                symbols.push(Symbol { address, size, name, lines, code });
            }
            2 => {
                let (address, count) = (body.long(), body.long());
                let row = |_| {
                    let (address, line, _discriminator) = (body.long(), body.word(), body.word());
                    (address, format!("{}:{line}", body.text()))
                };
                assert!(pending.replace((address, (0..count).map(row).collect())).is_none());
            }
            3 => {
                assert!(file.0.is_empty(), "records after the close");
                return (symbols, true);
            }
            _ => panic!("a record of kind {kind}"),
        }
        assert!(body.0.is_empty(), "perf takes the code from the record's end");
    }
    assert!(pending.is_none());
    (symbols, false)
}
