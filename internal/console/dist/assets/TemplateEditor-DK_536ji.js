import{Kt as e,L as t,Mt as u,Nt as E,Rt as i,at as a,bt as o,ct as y,d,f,g,ht as c,j,kn as p,l,mt as h,n,nt as _,or as v,s,ur as b,xt as x,yt as S}from"./index-zDJaHy3u.js";import{n as C,t as w}from"./Bench-BUr7LVUG.js";import{n as T,r,t as D}from"./usePreview-CKrfAmj9.js";import{t as O}from"./values-Dzfy-_jD.js";import{t as k}from"./Review-DhGieklZ.js";import{t as A}from"./SaveBar-5Q14vgqJ.js";var m=b(v(),1),M=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: starter
spec:
  version: 1
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the **namespace**.
      span: 2
      default: shop
    - key: pods
      type: number
      title: Most pods
      span: 2
      min: 1
      default: 20
  groups:
    - name: team
      body: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: {{ .team }}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: team
          namespace: {{ .team }}
        spec:
          hard:
            pods: {{ .pods | quote }}
`,N=p();function P(){let{name:e,version:u}=x({from:`/edit/template`}),[E,i]=[_(`template`,e,M,Number(u??0)),a()],o=1+Math.max(0,...(i.data??[]).filter(({metadata:t})=>t.name===e).map(({spec:e})=>e.version)),y=t(`publish`);return N.jsx(l,{title:e?`New version of ${e}`:`New template`,under:e?N.jsx(S,{to:`/templates/$name`,params:{name:e},children:e}):N.jsx(S,{to:`/templates`,children:`Templates`}),children:y?N.jsx(f,{query:i,children:t=>N.jsx(f,{query:E,children:E=>N.jsx(F,{id:`template ${e} ${u}`,initial:e?new C(E).with([`spec`,`version`],String(o)).with([`spec`,`comment`],void 0).text:E,templates:t},`${e} ${u}`)})}):N.jsx(d,{children:`Writing a template takes the role author.`})})}function F({id:t,initial:E,templates:a}){let d=n(t),g=d.value??E,[j,p]=m.useState({}),[l,_]=m.useState({}),[v,b]=m.useState(),[x,S]=m.useState(),M=o(),P=T({text:g,values:O(j,v),searches:l},async({text:e,values:t,searches:u})=>{let E={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:t}};return c(y.POST(`/v1/previews/cluster`,{body:{cluster:E,searches:u,draft:await h(e)}}))}),F=P.data?.entries??void 0;F&&F!==v&&b(F);let L=new C(g).textAt([`metadata`,`name`]),R=a.some(({metadata:e,status:t})=>e.name===L&&t.clusters>0),z=e=>()=>void h(g).then(t=>S({file:t,publish:e}));return N.jsxs(N.Fragment,{children:[N.jsxs(`div`,{className:`split`,children:[N.jsx(w,{text:g,onChange:d.set,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:P.data}),N.jsx(s,{title:`Preview`,children:N.jsx(f,{query:P,children:t=>N.jsxs(u,{defaultValue:`form`,children:[N.jsxs(u.List,{mb:`md`,children:[N.jsx(u.Tab,{value:`form`,children:`Form`}),N.jsx(u.Tab,{value:`manifests`,children:`Manifests`})]}),N.jsxs(u.Panel,{value:`form`,children:[!t.entries?.length&&N.jsx(e,{c:`dimmed`,children:`There are no fields to show.`}),N.jsx(r,{entries:t.entries??[],values:j,errors:D(t),onChange:(e,t)=>p({...j,[e]:t}),onSearch:(e,t)=>_({...l,[e]:t})})]}),N.jsx(u.Panel,{value:`manifests`,children:N.jsx(I,{preview:t})})]})})})]}),N.jsxs(A,{draft:d,children:[N.jsx(i,{variant:`filled`,onClick:z(!0),children:`Publish…`}),R&&N.jsx(i,{onClick:z(!1),children:`What would this draft do to the fleet?`})]}),x&&(x.publish?N.jsx(k,{title:`Publish ${L}`,verb:`Publish`,change:{files:[x.file]},onClose:()=>S(void 0),onStarted:d.discard,onReleased:()=>void M({to:`/templates/$name`,params:{name:L}})}):N.jsx(k,{title:`If all its clusters moved to this draft`,change:{files:[x.file],upgrade:{}},onClose:()=>S(void 0)}))]})}function I({preview:t}){return N.jsxs(E,{gap:`xs`,children:[N.jsx(e,{c:`dimmed`,children:t.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`}),N.jsx(g,{problems:t.problems?.map(e=>({...e,cluster:void 0}))}),t.sections?.map(({name:e,yaml:t})=>N.jsx(j,{label:e,text:`# ${e}
${t}`},e))]})}export{P as TemplateEditor};