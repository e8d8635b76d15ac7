//! Ties the program's labels to a session. It is on in every mode.

use super::Source;
use crate::budget::Table;
use crate::context::Context;
use crate::jvmti::{Jvm, Object};
use crate::labels;
use crate::resolver::Resolver;
use crate::writer::Record;

pub struct Labelling(&'static Context);

impl Labelling {
    pub fn new(context: &'static Context) -> &'static Self {
        labels::begin(context.options.max_memory / 4);
        Box::leak(Box::new(Self(context)))
    }
}

impl Source for Labelling {
    fn await_start(&self, jvm: Jvm<'_>) {
        if jvm.announce_to_jar(true) {
            labels::clear_all();
        }
    }

    fn start(&'static self, jvm: Jvm<'_>) -> Result<(), String> {
        self.await_start(jvm);
        Ok(())
    }

    fn class_prepared(&self, jvm: Jvm<'_>, class: Object<'_>) {
        jvm.bind_if_jar_class(class);
    }

    fn collect(&self, _jvm: Jvm<'_>, resolver: &mut Resolver, _is_final: bool) {
        let (warnings, bytes) = labels::take_news();
        warnings.into_iter().for_each(|warning| resolver.push(Record::Warning(warning)));
        self.0.budget.report(Table::Labels, bytes);
    }

    fn begin_file(&self, _jvm: Jvm<'_>) {
        labels::begin_file();
    }

    fn stop(&self, _jvm: Jvm<'_>) {}

    fn release(&self) {
        labels::end();
        self.0.jvmti.on_current_thread(|jvm| jvm.announce_to_jar(false));
    }
}
