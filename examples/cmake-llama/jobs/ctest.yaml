kind: command
run: ctest --test-dir build --output-on-failure --no-tests=error --output-junit "$TRAIN_OUT/junit.xml"
timeout: 5m
typical: 5s
