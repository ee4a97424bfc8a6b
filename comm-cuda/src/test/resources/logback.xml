<configuration>
  <appender name="stderr" class="ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder>
      <pattern>%d{HH:mm:ss.SSS} %level [%thread] %msg%n</pattern>
    </encoder>
  </appender>
  <root level="${P2PCOMM_TEST_LOG:-ERROR}">
    <appender-ref ref="stderr"/>
  </root>
</configuration>
