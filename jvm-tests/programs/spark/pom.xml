<?xml version="1.0" encoding="UTF-8"?>
<!-- Only names the jars that scripts/setup/test-clusters fetches. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>hprofrs</groupId>
  <artifactId>spark-tests</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql_2.13</artifactId>
      <version>4.0.1</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-yarn_2.13</artifactId>
      <version>4.0.1</version>
    </dependency>
  </dependencies>
</project>
