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

  <properties>
    <excludedGroups>slow,engine</excludedGroups>
  </properties>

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
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <systemPropertyVariables>
            <!-- Otherwise DJL downloads what it lacks, and asks a cloud's metadata service about this machine. -->
            <ai.djl.offline>true</ai.djl.offline>
            <OPT_OUT_TRACKING>true</OPT_OUT_TRACKING>
            <ai.djl.pytorch.num_threads>1</ai.djl.pytorch.num_threads>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>training</id>
      <properties>
        <excludedGroups>slow</excludedGroups>
      </properties>
      <dependencies>
        <dependency>
          <groupId>ai.djl.pytorch</groupId>
          <artifactId>pytorch-engine</artifactId>
          <version>${djl.version}</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>ai.djl.pytorch</groupId>
          <artifactId>pytorch-jni</artifactId>
          <version>${pytorch.version}-${djl.version}</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>ai.djl.pytorch</groupId>
          <artifactId>pytorch-native-cpu</artifactId>
          <version>${pytorch.version}</version>
          <classifier>linux-x86_64</classifier>
          <scope>test</scope>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
