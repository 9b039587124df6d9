# For a store beside the code (`giteval init --in-repo`). Copy it to .github/workflows/.
name: evaluate
on: pull_request

permissions:
  contents: write
  pull-requests: write

concurrency: evaluate-${{ github.event.number }}

jobs:
  gate:
    # A fork gets neither the model's key nor the right to push.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    env:
      BASE: origin/${{ github.base_ref }}
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.head_ref }} # A branch, so that the run can be committed.
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: pip install -r requirements.txt # Your agent's needs, and giteval.
      - name: Sign as the workflow
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
      - name: Verify
        run: giteval verify --since "$BASE"
      - name: Evaluate
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          # A push that only reviews or accepts the last run must not pay for another.
          last_run=$(git log -1 --format=%H --diff-filter=A -- 'eval-data/runs/*/run/*')
          if [ -n "$last_run" ] && git diff --quiet "$last_run" HEAD -- ':!eval-data'; then
            giteval gate --markdown comment.md --junit junit.xml
          else
            giteval run suite.yaml --gate --markdown comment.md --junit junit.xml
          fi
      - name: Keep the records
        if: ${{ !cancelled() }}
        run: git push origin HEAD
      - name: Comment
        if: ${{ !cancelled() && hashFiles('comment.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file comment.md --edit-last --create-if-none
