# Gates each merge request and the default branch with giteval.
# Name your suites, and put your models' keys in masked CI/CD variables.
# The job pushes its records, so turn on Settings > CI/CD > Job token permissions > Allow Git push requests to the repository.
# A model can change while the code does not, so add a weekly schedule under Build > Pipeline schedules.
workflow:
  rules:
    # A push to a merge request starts one pipeline, so that the same one holds this job and any others.
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
      when: never
    - when: always

giteval:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && ($CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "schedule")
  variables:
    GIT_STRATEGY: clone # A reused folder would hold another job's store.
    GIT_DEPTH: "100" # To name the commits since the baseline.
    PROJECT_FOLDER: "."
  script:
    - |
      if [ "$CI_PIPELINE_SOURCE" = merge_request_event ] && [ "$CI_PROJECT_ID" != "$CI_MERGE_REQUEST_PROJECT_ID" ]; then
        echo "Nothing was evaluated: a fork gets no variables. A maintainer can read the change, and run its pipeline in the parent project."
        exit 3
      fi
    # [in-repo] # The records are committed to the merge request's branch, so the job runs on that.
    # [in-repo] - if [ "$CI_MERGE_REQUEST_EVENT_TYPE" = merged_result ]; then git switch --detach "$CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"; fi
    # [remote] # STORE_TOKEN may read the code, and push to the store.
    # [remote] - if [ -n "$STORE_TOKEN" ]; then git remote set-url origin "https://oauth2:$STORE_TOKEN@$CI_SERVER_HOST/$CI_PROJECT_PATH.git"; fi
    - cd "$PROJECT_FOLDER"
    - pip install -r requirements.txt # Your agent's needs, and giteval.
    - if [ "$CI_PIPELINE_SOURCE" = schedule ]; then set -- --rerun; else set --; fi
    - giteval ci suite.yaml --markdown "$CI_PROJECT_DIR/comment.md" --junit "$CI_PROJECT_DIR/junit.xml" "$@"
  # The job's token cannot write a note, so the merge request links to the comment.
  artifacts:
    when: always
    expose_as: giteval
    paths: [comment.md]
    reports:
      junit: junit.xml
