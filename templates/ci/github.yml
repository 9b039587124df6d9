# Gates each pull request and the default branch with giteval.
# Name your suites, and your models' keys in place of OPENAI_API_KEY.
name: evaluate
on:
  pull_request:
  merge_group:
  push:
    branches: ["main"] # The default branch.
  schedule:
    - cron: "17 5 * * 1" # Weekly, since a model can change while the code does not.

permissions:
  contents: write # To push the records.
  pull-requests: write # To comment.

concurrency: ${{ github.workflow }}-${{ github.event_name }}-${{ github.event.number || github.ref }}

jobs:
  gate:
    runs-on: ubuntu-latest
    defaults:
      run:
        working-directory: "."
    steps:
      - uses: actions/checkout@v5 # Without `ref`, this is the merge of the pull request.
        with:
          fetch-depth: 100 # To name the commits since the baseline.
          # [in-repo] ref: ${{ github.event.pull_request.head.sha }} # Its branch, to which the records are committed.
          # [remote] token: ${{ secrets.STORE_TOKEN || github.token }} # To read the code, and push to the store.
      # A skipped job would count as a pass, so these two fail it.
      - name: Stop at a fork
        if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository
        run: |
          echo "::error::Nothing was evaluated: a fork gets no secrets. A maintainer can read the change, push it to a branch here, and open a pull request from that."
          exit 3
      - name: Stop at Dependabot without secrets
        if: github.actor == 'dependabot[bot]'
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          if [ -n "$OPENAI_API_KEY" ]; then exit 0; fi
          echo "::error::Nothing was evaluated: Dependabot gets no Actions secrets. Add the secrets that this workflow names to the Dependabot secrets, and run this job again."
          exit 3
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: pip install -r requirements.txt # Your agent's needs, and giteval.
      - name: Evaluate
        env: # A stored run is used again only with the same variables, so put nothing here that differs by event.
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          case "$GITHUB_EVENT_NAME" in
            merge_group) set -- --no-push ;;
            schedule) set -- --rerun ;;
          esac
          giteval ci suite.yaml --markdown comment.md --junit junit.xml "$@"
      - name: Comment
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          if [ ! -s comment.md ]; then exit 0; fi
          # The last line is a hidden marker. Only a comment that ends with it is ours to edit.
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours=$(MARKER=$(tail -n 1 comment.md) gh api --paginate "$issues/$NUMBER/comments" --jq \
            '.[] | select(.user.login == "github-actions[bot]" and (.body | sub("\\s+$"; "") | endswith(env.MARKER))) | .id')
          if [ -n "$ours" ]; then
            gh api --silent --method PATCH "$issues/comments/${ours##*$'\n'}" --field body=@comment.md
          else
            gh pr comment "$NUMBER" --body-file comment.md
          fi
