<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.p2pcomm</groupId>
    <artifactId>p2pcomm</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>comm-djl</artifactId>
  <name>P2PComm for DJL</name>

  <dependencies>
    <dependency>
      <groupId>io.p2pcomm</groupId>
      <artifactId>comm-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>ai.djl</groupId>
      <artifactId>api</artifactId>
      <version>${djl.version}</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <archive>
            <manifestEntries>
              <!-- DJL has no module descriptor, so this has none either. -->
              <Automatic-Module-Name>io.p2pcomm.djl</Automatic-Module-Name>
            </manifestEntries>
          </archive>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
