//! Which classes are the program's own, and which are its libraries'.

use crate::Pattern;

/// Other languages' runtimes, frameworks and common libraries. One that is missing here only adds rows.
const LIBRARIES: &str = "\
    akka. ch.qos. clojure. com.amazonaws. com.codahale. com.ctc.wstx. com.esotericsoftware. com.fasterxml. \
    com.github.benmanes. com.github.luben. com.google.common. com.google.gson. com.google.inject. com.google.protobuf. \
    com.ibm.gpu. com.ibm.icu. com.ibm.java. com.ibm.jit. com.ibm.jvm. com.ibm.lang. com.ibm.oti. com.ibm.tools. com.microsoft.sqlserver. \
    com.mongodb. com.mysql. com.twitter.chill. com.univocity. com.zaxxer. groovy. hprofrs. io.grpc. io.micrometer. io.micronaut. \
    io.netty. io.opentelemetry. io.quarkus. io.reactivex. io.undertow. io.vertx. it.unimi.dsi. jakarta. junit. kotlin. kotlinx. \
    net.bytebuddy. net.jpountz. okhttp3. okio. openj9. oracle.jdbc. org.antlr. org.apache. org.codehaus. org.eclipse.jetty. org.glassfish. \
    org.gradle. org.h2. org.hibernate. org.jboss. org.jruby. org.json4s. org.junit. org.mockito. org.objectweb.asm. \
    org.openjdk.jmh. org.postgresql. org.roaringbitmap. org.rocksdb. org.slf4j. org.sparkproject. org.springframework. \
    org.testng. org.w3c. org.xerial. org.xml. org.yaml. py4j. reactor. scala. software.amazon.";

/// Whether a class is part of the Java platform. The JDK's tools, such as javac, are programs like any other, but not
/// its launcher of source files.
pub fn is_jdk_class(class: &str) -> bool {
    const PLATFORM: [&str; 5] = ["java.", "javax.", "jdk.", "sun.", "com.sun."];
    let is_tool =
        || class.strip_prefix("com.sun.tools.").is_some_and(|rest| !rest.starts_with("javac.launcher."));
    PLATFORM.iter().any(|package| class.starts_with(package)) && !is_tool()
}

/// The packages or classes that the user has named. Without any it guesses.
#[derive(Clone, Debug, Default)]
pub struct OwnCode(Vec<String>);

impl OwnCode {
    /// `com.acme`, `com/acme/` and `com.acme.*` are the same.
    pub fn new(packages: &[String]) -> Self {
        let tidy = |name: &String| {
            name.trim().replace('/', ".").trim_end_matches(".*").trim_matches(['.', '^']).to_owned()
        };
        Self(packages.iter().map(tidy).filter(|name| !name.is_empty()).collect())
    }

    pub fn packages(&self) -> &[String] {
        &self.0
    }

    /// Whether a site or a wait is shown as called from this class: any outside the JDK, unless some are named.
    pub fn is_caller(&self, class: &str) -> bool {
        if self.0.is_empty() { !class.starts_with('<') && !is_jdk_class(class) } else { self.has(class) }
    }

    /// The classes that the JVM spins for lambdas have no source, so their time is their callers'.
    pub fn has(&self, class: &str) -> bool {
        if class.starts_with('<') || class.contains("$$Lambda") {
            return false;
        }
        if self.0.is_empty() {
            // Spark's and Hadoop's examples are the first programs that many profile.
            let is_library = LIBRARIES.split(' ').any(|package| class.starts_with(package));
            return !is_jdk_class(class) && (!is_library || class.contains(".examples."));
        }
        let parts = class.replace('$', ".") + ".";
        self.0.iter().any(|name| Pattern(format!("^{}.", name.replace('$', "."))).matches(&parts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guess_leaves_out_the_platform_and_known_libraries() {
        let has = |class| OwnCode::default().has(class);
        for own in [
            "App",
            "com.acme.App",
            "scalable.App",
            "com.sun.tools.javac.Main",
            "org.apache.spark.examples.Pi",
        ] {
            assert!(has(own), "{own}");
        }
        for other in [
            "java.util.List",
            "scala.Option",
            "org.apache.spark.rdd.RDD",
            "<jvm>",
            "App$$Lambda$1.0x10",
            "com.sun.tools.javac.launcher.Main",
        ] {
            assert!(!has(other), "{other}");
        }
    }

    #[test]
    fn a_named_package_matches_whole_parts_from_the_start() {
        for (name, class, expected) in [
            ("app", "app.web.Server", true),
            ("app", "apple.Pie", false),
            ("app", "my.app.Main", false),
            (" org/h2/ ", "org.h2.Driver", true),
            ("java.util.*", "java.util.Map", true),
            ("com.*.core", "com.acme.core.Engine", true),
            ("Main", "Main$Inner", true),
            ("Main", "Main2", false),
            ("*", "<jvm>", false),
        ] {
            assert_eq!(OwnCode::new(&[name.into()]).has(class), expected, "{name} on {class}");
        }
    }
}
