# For a store that is a repository of its own (`giteval init`). Copy it to .github/workflows/.
# Set the variable STORE_REPOSITORY (owner/name) and the secret STORE_TOKEN, which may push to it.
name: evaluate
on:
  pull_request:
    types: [opened, reopened, synchronize, closed]

permissions:
  contents: read
  pull-requests: write

concurrency: evaluate-${{ github.event.number }}

jobs:
  gate:
    # A fork gets neither the model's key nor the store's token.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && (github.event.action != 'closed' || github.event.pull_request.merged)
    runs-on: ubuntu-latest
    env:
      BRANCH: pr/${{ github.event.number }}
    steps:
      - uses: actions/checkout@v5
      - name: Clone the store
        uses: actions/checkout@v5
        with:
          repository: ${{ vars.STORE_REPOSITORY }}
          token: ${{ secrets.STORE_TOKEN }}
          path: eval-data
          ref: main
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: pip install -r requirements.txt # Your agent's needs, and giteval.
      - name: Switch to this pull request's store branch
        working-directory: eval-data
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git switch "$BRANCH" || git switch --create "$BRANCH"
          git merge --no-edit origin/main
      - name: Verify
        run: giteval verify --since origin/main --only-new
      - name: Evaluate
        if: github.event.action != 'closed'
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ATTEMPT: ${{ github.run_attempt }}
        run: |
          # Running the job again after a review or a new baseline must not pay for another run.
          if [ "$ATTEMPT" -gt 1 ] && giteval gate --markdown comment.md --junit junit.xml; then exit 0; fi
          giteval run suite.yaml --gate --markdown comment.md --junit junit.xml
      - name: Keep the records
        if: ${{ !cancelled() && github.event.action != 'closed' }}
        run: git -C eval-data push --follow-tags origin HEAD
      - name: Land the records with the code
        if: github.event.action == 'closed'
        run: git -C eval-data push --follow-tags origin HEAD:main
      - name: Comment
        if: ${{ !cancelled() && hashFiles('comment.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file comment.md --edit-last --create-if-none
