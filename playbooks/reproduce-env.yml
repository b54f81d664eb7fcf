# The shared env broke. Say what changed, rebuild the broken one for debugging, and rebuild the last good one.
#
#   provision run reproduce-env.yml -l lead@alpha -e 'env_prefix=$TEAM_WORK/conda/prod'
#
#   env_prefix         the env, or the link that people know it by
#   env_good           which snapshot to go back to: last-good (the default) or a date
#   env_check          a command to try in both copies; promotion defaults to the last snapshot's
#   env_bisect         true to find the changes that make the check fail, and the commands that take them back
#   env_broken_prefix  where the copies go; by default beside the env, with the date and time in their names
#   env_good_prefix
#   env_promote        true to point env_prefix at the good copy once it passes its check
#   env_find_links     folders with packages that no channel or index has
#   env_slurm          the job in which the copies are built and checked; by default one if the cluster sets `slurm`
#   env_store          the folder of snapshot histories, if not the account's own
#
# With --tags explain it changes no env, and makes no copy that lasts.

- name: Reproduce a broken env
  hosts: all
  gather_facts: false
  vars:
    provision_prune: false  # earlier envs stay usable
    shared: "{{ env_prefix | regex_replace('/+$', '') }}"
    building: "{{ env_slurm | default(provision_slurm is defined) }}"
    good: "{{ shared }}@{{ env_good | default('last-good') }}"
  tasks:
    - name: Check that there is one env to work on
      assert:
        that: [env_prefix is defined, ansible_play_hosts_all | length == 1]
        fail_msg: choose one target with -l, and name its env with -e env_prefix=PATH
        quiet: true
      tags: always

    - name: Explain
      tags: always
      block:
        - name: Compare the env with its good snapshot
          env_diff: {old: "{{ good }}", new: "{{ shared }}", store: "{{ env_store | default(omit) }}"}
          register: drift

        - name: Examine the env
          env_doctor: {prefix: "{{ shared }}", store: "{{ env_store | default(omit) }}"}
          register: doctor

    - name: What changed, and what is wrong
      tags: explain
      debug:
        msg: |-
          {% for found in drift.differences[:30] %}
          {{ found.kind }} {{ found.change }}: {{ found.name }}  {{ found.detail }}
          {% else %}
          The env is as it was in {{ good }}.
          {% endfor %}
          {% if drift.differences[30:] %}
          and {{ drift.differences[30:] | length }} more; `provision env diff` lists them
          {% endif %}
          {% for finding in doctor.findings %}
          {{ finding.kind }}: {{ finding.cause }}
            fix: {{ finding.fix }}
          {% endfor %}

    - name: Bisect
      tags: explain
      when: env_bisect | default(false) | bool and drift.differences | length > 0
      block:
        - name: Download for the trials
          env_bisect:
            <<: &ends
              good: "{{ good }}"
              bad: "{{ shared }}"
              check_with: "{{ env_check | default(omit) }}"
            store: "{{ env_store | default(omit) }}"
            find_links: "{{ env_find_links | default(omit) }}"
            phase: download

        - name: Run the trials
          env_bisect: {<<: *ends, phase: trials}
          slurm: "{{ building }}"
          register: bisected
          ignore_errors: true  # it says why, and the good copy is still wanted

        - name: What broke it
          when: bisected.verified | default(false)
          debug:
            msg: "{{ (bisected.summary + ['To take it back:'] * (bisected.commands != []) + bisected.commands) | join('\n') }}"

    - name: Rebuild
      when: drift.differences | rejectattr('kind', 'in', ['module', 'variable']) | list | length > 0
      block:
        - name: Name the copies
          vars: {stamp: "{{ '%Y%m%d-%H%M%S' | strftime }}"}
          set_fact:
            broken_copy: "{{ env_broken_prefix | default(shared ~ '-broken-' ~ stamp) }}"
            good_copy: "{{ env_good_prefix | default(shared ~ '-good-' ~ stamp) }}"

        - name: Keep a snapshot of the broken env
          env_snapshot: {prefix: "{{ shared }}", store: "{{ env_store | default(omit) }}"}

        # The good one first: people are waiting for it.
        - name: Download for the good copy
          env_restore:
            snapshot: "{{ good }}"
            to: "{{ good_copy }}"
            store: "{{ env_store | default(omit) }}"
            find_links: "{{ env_find_links | default(omit) }}"
            phase: download

        - name: Build the good copy
          env_restore: {to: "{{ good_copy }}", check_with: "{{ env_check | default(omit) }}", phase: build}
          slurm: "{{ building }}"
          register: mended

        - name: Download for the broken copy
          env_restore:
            snapshot: "{{ shared }}"
            to: "{{ broken_copy }}"
            store: "{{ env_store | default(omit) }}"
            find_links: "{{ env_find_links | default(omit) }}"
            phase: download

        - name: Build the broken copy
          env_restore: {to: "{{ broken_copy }}", check_with: "{{ env_check | default(omit) }}", phase: build}
          slurm: "{{ building }}"
          register: reproduced

        - name: Promote the good copy
          env_promote: {prefix: "{{ good_copy }}", as: "{{ shared }}", check_with: "{{ env_check | default(omit) }}"}
          when: env_promote | default(false) | bool

        - name: Where the copies are
          when: not ansible_check_mode
          debug:
            msg: |-
              {% for word, path, made in [('broken', broken_copy, reproduced), ('good', good_copy, mended)] %}
              {{ word }}: {{ path }}{{ (' (the check passes)' if made.check.passed else ' (the check fails)') if made.check else '' }}
              {% endfor %}
              {% if not env_promote | default(false) | bool %}
              to switch: provision env promote {{ good_copy | quote }} --as {{ shared | quote }} -l {{ inventory_hostname | quote }}
              {% endif %}
